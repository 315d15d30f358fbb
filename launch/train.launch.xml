<?xml version="1.0"?>
<!-- Trains a model from bags, and exits when training is complete. -->
<launch>
  <arg name="config" default="$(find-pkg-share scene_labeler)/config/train.yaml"
       description="Parameter file. The other arguments override its values"/>
  <arg name="bags" default=""
       description="Comma-separated training bags"/>
  <arg name="out" default=""
       description="Output directory for the checkpoint, the curves and the model"/>
  <arg name="labels" default=""
       description="Directory of masks named by stamp, or a CVAT export, instead of a label topic"/>
  <arg name="classes" default=""
       description="Class list of the labels"/>
  <arg name="init" default=""
       description="Model that provides the initial weights"/>
  <arg name="preset" default=""
       description="Name of a preset in config/train, or the path of a YAML file"/>
  <arg name="teacher" default=""
       description="Model to distil, which also labels the unlabelled frames"/>
  <arg name="steps" default=""
       description="Training steps per stage; overrides the preset"/>
  <arg name="device" default=""
       description="Device that runs the network: auto, cpu or cuda"/>

  <node pkg="scene_labeler" exec="train_node" name="train_node"
        ros_args="--params-file $(var config)" output="screen">
    <param name="launch.bags" value="$(var bags)" type="str"/>
    <param name="launch.out" value="$(var out)" type="str"/>
    <param name="launch.labels" value="$(var labels)" type="str"/>
    <param name="launch.classes" value="$(var classes)" type="str"/>
    <param name="launch.init" value="$(var init)" type="str"/>
    <param name="launch.preset" value="$(var preset)" type="str"/>
    <param name="launch.teacher" value="$(var teacher)" type="str"/>
    <param name="launch.steps" value="$(var steps)" type="str"/>
    <param name="launch.device" value="$(var device)" type="str"/>
  </node>
</launch>
