# Drivability for a wheeled vehicle. Overhead classes are a separate group, because a costmap ignores height.
classes:
  drivable: [floor, floor mat, road, drivable]
  obstacle: others
  overhead: [ceiling, sky, overhead]
optional: [overhead]
