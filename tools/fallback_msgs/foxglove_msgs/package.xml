<?xml version="1.0"?>
<package format="3">
  <name>foxglove_msgs</name>
  <version>0.0.0</version>
  <description>The foxglove_msgs type that scene_labeler uses, for its private environment</description>
  <maintainer email="maintainers@example.com">scene_labeler maintainers</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>builtin_interfaces</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
