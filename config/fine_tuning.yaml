# The schedules of `scene_labeler train --init MODEL` with no --preset. docs/training.md explains each key.
schedule:
  steps: 320
  batch: 6
  echoes: 4
  seed: 0
  learning_rate: 0.001
  weight_decay: 0.05
  dropout: {channels: 0.25, colour_regions: 0.3}
  depth_dropout: 0.1
  frame_skips: 0.2
  class_weight_power: 0.25
  overlap_weight: 0.5
  depth_weight: 0.3
  teacher_weight: 0.6

# For a model with a video head.
video_schedule:
  steps: 200
  batch: 4
  echoes: 4
  seed: 0
  learning_rate: 0.002
  weight_decay: 0.05
  dropout: {channels: 0.1}
  depth_dropout: 0.05
  frame_skips: 0.2
  class_weight_power: 0.25
  overlap_weight: 1.0
  overlap_sharpness: 3
