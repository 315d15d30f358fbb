# For Autoware's segmentation_pointcloud_fusion. Pass this file to the segmentation node as `config`.
/**:
  ros__parameters:
    model: street
    max_age: 0.3  # equal to msg3d_timeout_sec

# For a launch file of your own, which passes this file to the fusion node after the node's own parameters.
# autoware_fusion.launch.xml uses autoware_fusion.yaml instead.
/**/segmentation_pointcloud_fusion:
  ros__parameters:
    input/rois0: /semantic/autoware_mask
    input/camera_info0: /semantic/camera_info
    msg3d_timeout_sec: 0.3
    rois_timeout_sec: 0.2
    # Lidar points on classes set to true are deleted. `street` is most accurate on these classes.
    filter_semantic_label_target:
      UNKNOWN: false
      BUILDING: false
      WALL: false
      OBSTACLE: false
      TRAFFIC_LIGHT: false
      TRAFFIC_SIGN: false
      PERSON: false
      VEHICLE: false
      BIKE: false
      ROAD: true
      SIDEWALK: false
      ROAD_PAINT: false
      CURBSTONE: false
      CROSSWALK: false
      VEGETATION: true
      SKY: false
