<?xml version="1.0"?>
<!-- Starts Autoware's segmentation_pointcloud_fusion on the masks of a running segmentation node.
     Autoware's own arguments, such as input/pointcloud and output/pointcloud, also apply. -->
<launch>
  <arg name="semantic_namespace" default="/semantic"
       description="Namespace of the segmentation node's outputs, such as /front/semantic"/>
  <arg name="fusion_config" default="$(find-pkg-share scene_labeler)/config/consumers/autoware_fusion.yaml"
       description="File with every parameter of the fusion node, under the key /**"/>

  <group>
    <!-- Autoware's launch file has no arguments for these two topics. -->
    <set_remap from="/perception/object_recognition/detection/mask0" to="$(var semantic_namespace)/autoware_mask"/>
    <set_remap from="/sensing/camera/camera0/camera_info" to="$(var semantic_namespace)/camera_info"/>
    <include file="$(find-pkg-share autoware_image_projection_based_fusion)/launch/segmentation_pointcloud_fusion.launch.py">
      <arg name="fusion_camera_ids" value="[0]"/>
      <arg name="sync_param_path" value="$(var fusion_config)"/>
      <arg name="segmentation_pointcloud_fusion_param_path" value="$(var fusion_config)"/>
    </include>
  </group>
</launch>
