# ITNet: RPPNet combined with DeepLab's ResNet. See docs/rppnet.md.
model:
  name: itnet-resnet
  paper: {predictor: rppnet, cipnet: resnet50, slim: 1}
  encoder:
    repository: timm/resnet50.a1_in1k
    sha256: 773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb
  window: 5
  input_sizes: [1024x512]
  default_input_size: 1024x512

schedule:
  steps: 60000
  batch: 1
  seed: 0
  learning_rate: 0.001
  final_learning_rate: 0.00001
  weight_decay: 0.01
  dropout: {channels: 0.1}
  frame_skips: 0.2
  class_weight_power: 0
  overlap_weight: 0
