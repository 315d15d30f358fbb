# For Nav2's semantic segmentation layer (kiwicampus/semantic_segmentation_layer). Pass this file to
# the segmentation node as `config`, and merge its last section into Nav2's parameters.
/**:
  ros__parameters: {regroup: drivable, max_age: 0.5}

local_costmap:
  local_costmap:
    ros__parameters:
      # Also add semantic_segmentation_layer to this costmap's `plugins`, before the inflation layer.
      semantic_segmentation_layer:
        plugin: semantic_segmentation_layer::SemanticSegmentationLayer
        enabled: true
        use_approximate_time_sync: false  # all three topics have identical stamps
        observation_sources: camera
        camera:
          # For a robot with a namespace, nav2_namespaced.yaml replaces these four topics.
          segmentation_topic: /semantic/mask
          confidence_topic: /semantic/confidence
          labels_topic: /semantic/label_info
          pointcloud_topic: /semantic/points
          min_obstacle_distance: 0.3
          max_obstacle_distance: 5.0
          tile_map_decay_time: 2.0
          use_cost_selection: true  # each tile takes the pixel with the highest max_cost
          # `overhead` is intentionally omitted. The layer logs that once, and ignores its pixels.
          class_types: [free, blocked]
          free:
            classes: [drivable]
            base_cost: 0
            # Ignored pixels have a max_cost of 0. With a higher one, the floor below a ceiling clears
            # its tile. The cost is always base_cost, because no confidence exceeds 255.
            max_cost: 1
            mark_confidence: 255
            samples_to_max_cost: 0
          blocked:
            classes: [obstacle]
            base_cost: 200
            max_cost: 254
            mark_confidence: 180
            samples_to_max_cost: 2
            dominant_priority: true  # one observation overrides the tile's `free` observations
