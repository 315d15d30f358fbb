# The Hugging Face Hub commit from which each encoder is downloaded, so that a later upload to its
# repository cannot change or break an install. An entry applies to every model that names the same
# repository and SHA-256. This file is compiled into the executables.
- repository: facebook/dinov2-small
  revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
  sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
- repository: facebook/dinov2-base
  revision: f9e44c814b77203eaa57a6bdbbd535f21ede1415
  sha256: d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841
- repository: timm/vgg16.tv_in1k
  revision: b8d8aa2dd860af9233c8c67385a8097fd6c35d3f
  sha256: 57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8
- repository: timm/resnet50.a1_in1k
  revision: 767268603ca0cb0bfe326fa87277f19c419566ef
  sha256: 773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb
