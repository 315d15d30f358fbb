# A people-only mask, as nvblox expects. All other classes are unmapped.
classes:
  people: [person, pedestrian, cyclist]
