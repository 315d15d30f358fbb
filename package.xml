<?xml version="1.0"?>
<package format="3">
  <name>scene_labeler</name>
  <version>0.1.0</version>
  <description>Per-pixel semantic labels for RGB-D and stereo cameras</description>
  <maintainer email="maintainers@example.com">scene_labeler maintainers</maintainer>
  <license>Apache-2.0</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>cargo</buildtool_depend>
  <buildtool_depend>pkg-config</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>

  <build_depend>clang</build_depend>
  <build_depend>libclang-dev</build_depend>

  <!-- libtorch and a recent Rust have no rosdep keys: `./run setup` installs them. -->
  <depend>builtin_interfaces</depend>
  <depend>diagnostic_msgs</depend>
  <depend>ffmpeg</depend>
  <depend>ffmpeg_image_transport_msgs</depend>
  <depend>foxglove_msgs</depend>
  <depend>geometry_msgs</depend>
  <depend>libopencv-dev</depend>
  <depend>rcl</depend>
  <depend>rcl_action</depend>
  <depend>rcl_interfaces</depend>
  <depend>rcl_yaml_param_parser</depend>
  <depend>rmw_fastrtps_cpp</depend>
  <depend>rosgraph_msgs</depend>
  <depend>sensor_msgs</depend>
  <depend>std_msgs</depend>
  <depend>std_srvs</depend>
  <depend>tf2_msgs</depend>
  <depend>vision_msgs</depend>

  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosbag2_storage_mcap</exec_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>

  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
