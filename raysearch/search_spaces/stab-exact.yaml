# STab's three masks at the paper's width, with even and per-layer rates, for a GPU: 36 candidates.
stab:
  mask: [dropconnect, gaussian, dropout]
  drop_rates:
    - {first_view: 0.02, second_view: 0.02}
    - {first_view: 0.05, second_view: 0.05}
    - {first_view: 0.2, second_view: 0.2}
    - {first_view: &rising [[0.02, 0.05, 0.1, 0.2]], second_view: *rising}
    - {first_view: &falling [[0.2, 0.1, 0.05, 0.02]], second_view: *falling}
    - {first_view: &first_layer [[0.2, 0.02, 0.02, 0.02]], second_view: *first_layer}
  training_steps: [250, 1000]
