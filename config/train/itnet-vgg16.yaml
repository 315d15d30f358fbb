# ITNet: RPPNet combined with the dilated VGG-16. See docs/rppnet.md.
model:
  name: itnet-vgg16
  paper: {predictor: rppnet, cipnet: vgg16, slim: 1}
  window: 5
  input_sizes: [1024x512]
  default_input_size: 1024x512

schedule:
  steps: 60000
  batch: 1
  seed: 0
  learning_rate: 0.01
  final_learning_rate: 0.0001
  weight_decay: 0.01
  dropout: {channels: 0.1}
  frame_skips: 0.2
  class_weight_power: 0
  overlap_weight: 0
