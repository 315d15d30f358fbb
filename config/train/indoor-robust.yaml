# The training config for `scene_labeler train --preset indoor-robust`. docs/training.md explains each key.
model:
  name: indoor-robust
  encoder:
    repository: facebook/dinov2-small
    sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
  architecture:
    blocks: [6, 8, 10, 12]
    levels: [8, 12]
    recurrence: shared
    hidden: 64
    width: 160
  input_sizes: [252x196, 336x252, 448x336, 630x476]
  default_input_size: 336x252
  hha: {near: 0.15, far: 60, lowest: -0.3, highest: 3.5}

schedule:
  steps: 9000
  batch: 16
  seed: 0
  learning_rate: 0.0015
  weight_decay: 0.2
  dropout: {channels: 0.25, colour_regions: 0.6}
  depth_dropout: 0.1
  corruptions: 0.35
  height_changes: 0.2
  class_weight_power: 0.35
  overlap_weight: 0.5
  depth_weight: 0.3
  teacher_weight: 0.6
