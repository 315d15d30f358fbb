# replay_node's parameters are the options of `scene_labeler replay`, with - replaced by _, plus `bag`.
/**/replay_node:
  ros__parameters:
    model: default  # street for a stereo bag, and otherwise indoor
    device: auto    # auto, cpu or cuda
    threads: 0      # CPU threads; 0 uses every core
    # rate: 1.0     # playback speed, relative to the recording; it cannot be combined with at_use
