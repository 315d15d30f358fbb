<?xml version="1.0"?>
<!-- Segments the left images of stereo cameras, and forecasts their masks. -->
<launch>
  <arg name="config" default="$(find-pkg-share scene_labeler)/config/stereo.yaml"
       description="Parameter file. The other arguments override its values"/>
  <arg name="model" default=""
       description="street, indoor, indoor-large or the path of a model file"/>
  <arg name="device" default=""
       description="Device that runs the network: auto, cpu or cuda"/>
  <arg name="input_size" default=""
       description="Network input resolution as WIDTHxHEIGHT, or default"/>
  <arg name="horizon" default=""
       description="Forecast horizon in seconds, up to 0.5, or latency to use each frame's own delay"/>
  <arg name="regroup" default=""
       description="Mapping that merges the model's classes: drivable, sidewalk, nyu13, people, autoware or a YAML file"/>
  <arg name="use_sim_time" default=""
       description="true to take the node's clock from /clock"/>
  <arg name="cameras" default=""
       description="Comma-separated names of several cameras"/>
  <arg name="driver" default=""
       description="Camera driver whose topics are used: realsense, zed or zed4"/>
  <arg name="driver_namespace" default=""
       description="Namespace of the driver's topics, if it is not the driver's default"/>
  <arg name="use_compressed" default=""
       description="true to subscribe to compressed images even if raw ones are published"/>
  <arg name="left_topic" default=""
       description="Left image topic"/>
  <arg name="left_info_topic" default=""
       description="CameraInfo topic of the left camera"/>
  <arg name="right_topic" default=""
       description="Right image topic"/>
  <arg name="right_info_topic" default=""
       description="CameraInfo topic of the right camera, which contains the baseline"/>
  <arg name="imu_topic" default=""
       description="IMU topic, for the direction of gravity"/>
  <arg name="namespace" default=""
       description="Namespace of the node and its relative topics"/>
  <arg name="dds_profile"
       default="$(env FASTDDS_DEFAULT_PROFILES_FILE $(env FASTRTPS_DEFAULT_PROFILES_FILE $(find-pkg-share scene_labeler)/config/fastdds.xml))"
       description="Fast DDS profile; other middleware ignores it"/>

  <!-- The parameter file is in ros_args so that a missing file is an error; a param element would skip it.
       In the node, each non-empty launch.* parameter overrides that file. -->
  <node pkg="scene_labeler" exec="stereo_node" name="stereo_node" namespace="$(var namespace)"
        ros_args="--params-file $(var config)" output="screen">
    <!-- Fast DDS 3 reads the first variable, and Fast DDS 2 the second. -->
    <env name="FASTDDS_DEFAULT_PROFILES_FILE" value="$(var dds_profile)"/>
    <env name="FASTRTPS_DEFAULT_PROFILES_FILE" value="$(var dds_profile)"/>
    <param name="launch.model" value="$(var model)" type="str"/>
    <param name="launch.device" value="$(var device)" type="str"/>
    <param name="launch.input_size" value="$(var input_size)" type="str"/>
    <param name="launch.horizon" value="$(var horizon)" type="str"/>
    <param name="launch.regroup" value="$(var regroup)" type="str"/>
    <param name="launch.use_sim_time" value="$(var use_sim_time)" type="str"/>
    <param name="launch.cameras" value="$(var cameras)" type="str"/>
    <param name="launch.driver" value="$(var driver)" type="str"/>
    <param name="launch.driver_namespace" value="$(var driver_namespace)" type="str"/>
    <param name="launch.use_compressed" value="$(var use_compressed)" type="str"/>
    <param name="launch.left_topic" value="$(var left_topic)" type="str"/>
    <param name="launch.left_info_topic" value="$(var left_info_topic)" type="str"/>
    <param name="launch.right_topic" value="$(var right_topic)" type="str"/>
    <param name="launch.right_info_topic" value="$(var right_info_topic)" type="str"/>
    <param name="launch.imu_topic" value="$(var imu_topic)" type="str"/>
  </node>
</launch>
