# The training config for `scene_labeler train --preset indoor-large`. docs/training.md explains each key.
model:
  name: indoor-large
  encoder:
    repository: facebook/dinov2-base
    sha256: d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841
  architecture:
    blocks: [6, 8, 10, 12]
    levels: [8, 12]
    recurrence: shared
    hidden: 64
    width: 160
  input_sizes: [448x336, 630x476]
  default_input_size: 630x476
  hha: {near: 0.15, far: 60, lowest: -0.3, highest: 3.5}

schedule:
  steps: 3000
  batch: 16
  seed: 0
  learning_rate: 0.0015
  weight_decay: 0.2
  dropout: {channels: 0.25, colour_regions: 0.6}
  depth_dropout: 0.1
  class_weight_power: 0.35
  overlap_weight: 0.5
  depth_weight: 0.3
  teacher_weight: 0.6
