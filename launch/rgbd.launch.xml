<?xml version="1.0"?>
<!-- Labels RGB-D cameras. -->
<launch>
  <arg name="config" default="$(find-pkg-share scene_labeler)/config/rgbd.yaml"
       description="Parameter file, which the other arguments override"/>
  <arg name="model" default=""
       description="indoor, indoor-large, street or a model file"/>
  <arg name="device" default=""
       description="auto, cpu or cuda"/>
  <arg name="input_size" default=""
       description="The network's input as WIDTHxHEIGHT, or default"/>
  <arg name="regroup" default=""
       description="Groups for the classes: drivable, nyu13, people, autoware or a YAML file"/>
  <arg name="use_sim_time" default=""
       description="true to follow /clock"/>
  <arg name="cameras" default=""
       description="Names of several cameras, with commas between"/>
  <arg name="driver" default=""
       description="The camera's driver, for its topics: realsense, zed, zed4, oak or orbbec"/>
  <arg name="driver_namespace" default=""
       description="Where that driver's topics are, if not in its default place"/>
  <arg name="use_compressed" default=""
       description="true to take the images compressed"/>
  <arg name="colour_topic" default=""
       description="Colour image"/>
  <arg name="camera_info_topic" default=""
       description="The colour camera's calibration"/>
  <arg name="depth_topic" default=""
       description="Depth image"/>
  <arg name="depth_info_topic" default=""
       description="The depth camera's calibration, if that is not beside its image"/>
  <arg name="imu_topic" default=""
       description="An IMU, for gravity"/>
  <arg name="namespace" default=""
       description="Namespace of the node and its relative topics"/>
  <arg name="dds_profile"
       default="$(env FASTDDS_DEFAULT_PROFILES_FILE $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share scene_labeler)/config/fastdds.xml))"
       description="Fast DDS profile; other middleware ignores it"/>

  <!-- In ros_args a missing parameter file stops the node; as a param element it would be skipped.
       The node ranks each launch.* parameter that is not empty above that file. -->
  <node pkg="scene_labeler" exec="rgbd_node" name="rgbd_node" namespace="$(var namespace)"
        ros_args="--params-file $(var config)" output="screen">
    <!-- Fast DDS 3 reads the first variable, and Fast DDS 2 the second. -->
    <env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(var dds_profile)"/>
    <env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(var dds_profile)"/>
    <param name="launch.model" value="$(var model)" type="str"/>
    <param name="launch.device" value="$(var device)" type="str"/>
    <param name="launch.input_size" value="$(var input_size)" type="str"/>
    <param name="launch.regroup" value="$(var regroup)" type="str"/>
    <param name="launch.use_sim_time" value="$(var use_sim_time)" type="str"/>
    <param name="launch.cameras" value="$(var cameras)" type="str"/>
    <param name="launch.driver" value="$(var driver)" type="str"/>
    <param name="launch.driver_namespace" value="$(var driver_namespace)" type="str"/>
    <param name="launch.use_compressed" value="$(var use_compressed)" type="str"/>
    <param name="launch.colour_topic" value="$(var colour_topic)" type="str"/>
    <param name="launch.camera_info_topic" value="$(var camera_info_topic)" type="str"/>
    <param name="launch.depth_topic" value="$(var depth_topic)" type="str"/>
    <param name="launch.depth_info_topic" value="$(var depth_info_topic)" type="str"/>
    <param name="launch.imu_topic" value="$(var imu_topic)" type="str"/>
  </node>
</launch>
