# The private ROS 2 environment has no tf2_msgs. A ROS type is its name and its fields, so
# this declaration talks to the real package. A sourced ROS 2 never builds this.
cmake_minimum_required(VERSION 3.16)
project(tf2_msgs)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME} msg/TFMessage.msg DEPENDENCIES geometry_msgs)
ament_package()
