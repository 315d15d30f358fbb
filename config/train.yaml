# train_node's parameters are the options of `scene_labeler train`, with - replaced by _, plus `bags`.
/**/train_node:
  ros__parameters:
    device: auto           # auto, cpu or cuda
    threads: 0             # CPU threads; 0 uses every core
    validation: 0.1        # the fraction of each bag's labelled frames to hold out
    checkpoint_every: 100  # steps
