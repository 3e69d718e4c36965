# The paper's 6 augmentations and 15 pairs at 4 fixed rates and the random one: 105 candidates.
contrastive:
  augmentations: [JR, MR, JM, MM, GN, DO]
  pairs: true
  corruption_rate: [0.2, 0.4, 0.6, 0.8, random]
  # As in `paper`, but with the default noise: for gene expression the paper gives both its size and the scaling.
  max_mixup_weight: 0.5
  negatives: other_view
  scored_output: head
