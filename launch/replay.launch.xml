<?xml version="1.0"?>
<!-- Plays a bag through the live node in isolation, scores the published masks, and exits.
     Every parameter of the node is an argument. The show-args option of ros2 launch lists them. -->
<launch>
  <!-- The group keeps the arguments' defaults out of a launch file that includes this one. -->
  <group>
    <include file="$(find-pkg-share scene_labeler)/launch/python/replay.py"/>
  </group>
</launch>
