# Exact DropConnect against its Gaussian approximation, at the paper's width with even and per-layer rates: 4 candidates.
stab:
  mask: [dropconnect, gaussian]
  drop_rates:
    - {first_view: 0.05, second_view: 0.05}
    - {first_view: &first_layer [[0.2, 0.02, 0.02, 0.02]], second_view: *first_layer}
