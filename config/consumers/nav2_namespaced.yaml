# The layer's topics for a robot with a namespace. Merge them into Nav2's parameters after nav2.yaml.
# nav2_bringup substitutes its `namespace` argument, which must not be empty or start with a slash.
# Relative names do not work: the layer resolves them in the costmap's namespace, NAMESPACE/local_costmap.
local_costmap:
  local_costmap:
    ros__parameters:
      semantic_segmentation_layer:
        camera:
          segmentation_topic: /$(var namespace)/semantic/mask
          confidence_topic: /$(var namespace)/semantic/confidence
          labels_topic: /$(var namespace)/semantic/label_info
          pointcloud_topic: /$(var namespace)/semantic/points
