# Hydra's label space for the masks of `street`.
total_semantic_labels: 11
dynamic_labels: [8, 9, 10]
invalid_labels: [255, 0]
object_labels: [2, 6]
surface_places_labels: [3, 4]
label_names:
  - {label: 0, name: sky}
  - {label: 1, name: building}
  - {label: 2, name: pole}
  - {label: 3, name: road}
  - {label: 4, name: sidewalk}
  - {label: 5, name: vegetation}
  - {label: 6, name: sign}
  - {label: 7, name: fence}
  - {label: 8, name: vehicle}
  - {label: 9, name: pedestrian}
  - {label: 10, name: cyclist}
