# The private ROS 2 environment has no foxglove_msgs. A ROS type is its name and its fields, so
# this declaration talks to the real package. A sourced ROS 2 never builds this.
cmake_minimum_required(VERSION 3.16)
project(foxglove_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/CompressedVideo.msg DEPENDENCIES builtin_interfaces)
ament_package()
