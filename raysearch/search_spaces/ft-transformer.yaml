# The paper's 84 candidates on FT-Transformer with its authors' defaults, as in Khoeini et al.'s appendix. For GPUs.
contrastive:
  encoder: ft-transformer
  augmentations: [JR, MR, JM, MM, GN, DO]
  pairs: true
  corruption_rate: [0.2, 0.4, 0.6, 0.8]
  # The reading that best reproduces the paper's label-free results: see docs/reading.md.
  max_mixup_weight: 0.5
  noise_std: 2.0  # on z-scores; the paper's 0.5 is on inputs whose scale it does not give
  negatives: other_view
  scored_output: head
