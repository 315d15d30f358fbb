# Autoware's 16 class ids, in order. Its fusion node deletes lidar points by id, so only classes with an
# exact equivalent are mapped. Other classes and low-confidence pixels are 255, which it never filters:
# `sign` includes traffic lights, objects are visible through a `fence`, and a `floor` is not a road.
min_confidence: 0.8
classes:
  UNKNOWN: []
  BUILDING: [building]
  WALL: [wall]
  OBSTACLE: []
  TRAFFIC_LIGHT: []
  TRAFFIC_SIGN: []
  PERSON: [person, pedestrian]
  VEHICLE: [vehicle]
  BIKE: [cyclist]
  ROAD: [road]
  SIDEWALK: [sidewalk]
  ROAD_PAINT: []
  CURBSTONE: []
  CROSSWALK: []
  VEGETATION: [vegetation]
  SKY: [sky]
optional: [BUILDING, WALL, PERSON, VEHICLE, BIKE, ROAD, SIDEWALK, VEGETATION, SKY]
