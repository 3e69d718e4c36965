# `tcga` with each open setting at its field's default, which is the reading of raysearch 0.1.
contrastive:
  augmentations: [JR, MR, JM, MM, GN, DO]
  pairs: true
  corruption_rate: [0.2, 0.4, 0.6, 0.8, random]
