# Khoeini, Peng and Ester (2024): 6 augmentations and their 15 pairs at 4 rates, 84 candidates.
contrastive:
  augmentations: [JR, MR, JM, MM, GN, DO]
  pairs: true
  corruption_rate: [0.2, 0.4, 0.6, 0.8]
  # The reading that best reproduces the paper's label-free results: see docs/reading.md.
  max_mixup_weight: 0.5
  noise_std: 2.0  # on z-scores; the paper's 0.5 is on inputs whose scale it does not give
  negatives: other_view
  scored_output: head
