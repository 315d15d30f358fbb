# The training config for `scene_labeler train --preset street`. docs/training.md explains each key.
model:
  name: street
  encoder:
    repository: facebook/dinov2-small
    sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
  architecture:
    blocks: [5, 8, 10, 12]
    levels: [8, 12]
    recurrence: none
    hidden: 32
    width: 128
    thin_things: true
  input_sizes: [308x224, 350x266, 448x336, 700x532]
  default_input_size: 560x168
  window: 5
  video:
    hidden: 16
    movers: [vehicle, pedestrian, cyclist, car, truck, bus, train, motorcycle, bicycle, person, rider]

schedule:
  steps: 1920
  batch: 8
  echoes: 4
  seed: 0
  learning_rate: 0.002
  weight_decay: 0.15
  dropout: {channels: 0.15}
  class_weight_power: 0.25
  overlap_weight: 1.0
  teacher_weight: 0.6

video_schedule:
  steps: 700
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
