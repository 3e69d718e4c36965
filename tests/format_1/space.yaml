contrastive: {augmentations: [MR, DO], corruption_rate: [0.3], width: 8, depth: 1, precision: float32}
