# The private ROS 2 environment has no ffmpeg_image_transport_msgs. A ROS type is its name and its fields, so
# this declaration talks to the real package. A sourced ROS 2 never builds this.
cmake_minimum_required(VERSION 3.16)
project(ffmpeg_image_transport_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/FFMPEGPacket.msg DEPENDENCIES std_msgs)
ament_package()
