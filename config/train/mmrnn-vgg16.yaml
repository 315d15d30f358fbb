# The MM-RNNs paper's network and training schedule: 35 epochs of NYUv2. See docs/models.md.
model:
  name: mmrnn-vgg16
  encoder:
    repository: timm/vgg16.tv_in1k
    sha256: 57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8
  vgg: {recurrence: shared, hidden: 256, frozen: false}
  input_sizes: [640x480]
  default_input_size: 640x480
  hha: {near: 0.15, far: 60, lowest: -0.3, highest: 3.5}

schedule:
  steps: 27825
  batch: 1
  seed: 0
  optimiser: sgd
  learning_rate: 0.001
  weight_decay: 0.0005
  class_weight_power: 0
  overlap_weight: 0
