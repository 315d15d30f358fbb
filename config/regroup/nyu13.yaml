# Maps NYUv2's 40 classes to the 13 of Couprie, Farabet, Najman and LeCun (2013).
classes:
  bed: [bed]
  books: [books]
  ceiling: [ceiling]
  chair: [chair]
  floor: [floor, floor mat]
  furniture: [cabinet, bookshelf, counter, shelves, dresser, refrigerator, night stand,
    otherfurniture]
  objects: [pillow, mirror, clothes, paper, towel, shower curtain, box, whiteboard, person, toilet,
    sink, lamp, bathtub, bag, otherstructure, otherprop]
  picture: [picture]
  sofa: [sofa]
  table: [table, desk]
  television: [television]
  wall: [wall, door]
  window: [window, blinds, curtain]
