# Drivability for a sidewalk robot: the road is an obstacle. The groups are those of `drivable`.
classes:
  drivable: [sidewalk, floor, floor mat, drivable]
  obstacle: others
  overhead: [ceiling, sky, overhead]
optional: [overhead]
