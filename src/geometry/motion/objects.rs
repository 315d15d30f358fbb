//! Splits movable classes into objects: connected components of one class and continuous depth.

use std::{cmp::Reverse, collections::VecDeque, ops::RangeInclusive};

use nalgebra::{Matrix3, Vector3};

use crate::geometry::MotionFrame;

const MIN_OBJECT_PIXELS: usize = 12;
/// Ratio of inverse depths (plus [`INVERSE_DEPTH_NOISE`]) that marks a depth discontinuity.
const DISCONTINUITY_RATIO: f32 = 1.1;
/// In 1/m. Prevents depth noise from fragmenting distant objects.
const INVERSE_DEPTH_NOISE: f32 = 0.02;
/// Margin around an object's bounding box, as a fraction of its height.
const BOX_MARGIN: f32 = 0.15;

/// Pixels are row-major indices into a [`MotionFrame`].
pub struct RigidObject {
    /// The largest connected component with continuous depth.
    pub core: Vec<usize>,
    /// The remaining pixels: the outline, and glass and reflections where stereo matching fails.
    pub periphery: Vec<usize>,
}

impl RigidObject {
    pub fn find_all(frame: &MotionFrame, is_movable: impl Fn(usize) -> bool) -> Vec<Self> {
        let mut components = find_components(frame, is_movable);
        components.sort_by_key(|component| Reverse(component.len()));
        let (mut objects, mut boxes) = (Vec::new(), Vec::<(u8, [RangeInclusive<f32>; 2])>::new());
        for core in components {
            let class = frame.classes.as_raw()[core[0]];
            let is_in_box = |&&index: &&usize| {
                let [u, v] = frame.index_to_pixel(index).map(|coordinate| coordinate as f32);
                boxes.iter().any(|(id, [x, y])| *id == class && x.contains(&u) && y.contains(&v))
            };
            if 2 * core.iter().filter(is_in_box).count() <= core.len() {
                boxes.push((class, compute_bounding_box(&core, frame)));
                objects.push(Self { core, periphery: Vec::new() });
            }
        }

        let mut queue = VecDeque::new();
        for (object_id, object) in objects.iter().enumerate() {
            queue.extend(object.core.iter().map(|&index| (object_id, index)));
        }
        let mut is_visited = vec![false; frame.inverse_depth.len()];
        queue.iter().for_each(|&(_, index)| is_visited[index] = true);
        while let Some((object_id, index)) = queue.pop_front() {
            let neighbours = iter_class_neighbours(frame, index);
            for next in neighbours.filter(|&i| !std::mem::replace(&mut is_visited[i], true)) {
                objects[object_id].periphery.push(next);
                queue.push_back((object_id, next));
            }
        }
        objects
    }

    /// Fits a robust plane to the core's inverse depth, and returns its value by pixel index. With
    /// raw stereo depth, an object would fragment when its motion is extrapolated.
    pub fn fit_depth_plane(&self, frame: &MotionFrame) -> impl Fn(usize) -> f32 {
        let origin = frame.index_to_pixel(self.core[self.core.len() / 2]);
        let to_homogeneous = move |index: usize| {
            let [u, v] = frame.index_to_pixel(index);
            Vector3::new(u as f32 - origin[0] as f32, v as f32 - origin[1] as f32, 1.0)
        };
        let mut sorted: Vec<f32> =
            self.core.iter().map(|&index| frame.inverse_depth[index]).collect();
        sorted.sort_by(f32::total_cmp);
        let [far, median, near] = [2, 50, 98].map(|percent| sorted[percent * sorted.len() / 100]);

        let mut plane = Vector3::new(0.0, 0.0, median);
        for tolerance in [1.0, 0.1, 0.1] {
            let mut hessian = Matrix3::from_diagonal(&Vector3::new(1.0, 1.0, 0.0));
            let mut rhs = Vector3::zeros();
            for &index in &self.core {
                let (uv1, value) = (to_homogeneous(index), frame.inverse_depth[index]);
                let error = (plane.dot(&uv1) - value) / (tolerance * (value + INVERSE_DEPTH_NOISE));
                let weighted = uv1 / (1.0 + error * error);
                (hessian, rhs) = (hessian + weighted * uv1.transpose(), rhs + weighted * value);
            }
            plane = hessian.cholesky().map_or(plane, |factors| factors.solve(&rhs));
        }
        move |index| plane.dot(&to_homogeneous(index)).clamp(far, near)
    }
}

/// The 4-connected neighbours of pixel `index` that have the same class.
fn iter_class_neighbours(frame: &MotionFrame, index: usize) -> impl Iterator<Item = usize> {
    let (width, classes) = (frame.camera.size.width as usize, frame.classes.as_raw());
    let horizontal = [index.wrapping_sub(1), index + 1].map(|i| (i, i / width == index / width));
    let vertical = [index.wrapping_sub(width), index + width].map(|i| (i, i < classes.len()));
    let neighbours = horizontal.into_iter().chain(vertical);
    neighbours.filter(move |&(i, exists)| exists && classes[i] == classes[index]).map(|(i, _)| i)
}

fn find_components(frame: &MotionFrame, is_movable: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
    let is_continuous = |a: usize, b: usize| {
        let [a, b] = [a, b].map(|i| frame.inverse_depth[i] + INVERSE_DEPTH_NOISE);
        a.max(b) < DISCONTINUITY_RATIO * a.min(b)
    };
    let pixels = 0..frame.inverse_depth.len();
    let is_interior = |index: usize| {
        is_movable(index) && iter_class_neighbours(frame, index).all(|i| is_continuous(index, i))
    };
    let mut is_unvisited: Vec<bool> = pixels.clone().map(is_interior).collect();
    let mut components = Vec::new();
    for seed in pixels {
        if std::mem::take(&mut is_unvisited[seed]) {
            let (mut component, mut cursor) = (vec![seed], 0);
            while let Some(&index) = component.get(cursor) {
                let neighbours = iter_class_neighbours(frame, index);
                component.extend(neighbours.filter(|&i| std::mem::take(&mut is_unvisited[i])));
                cursor += 1;
            }
            components.extend((component.len() >= MIN_OBJECT_PIXELS).then_some(component));
        }
    }
    components
}

/// The column and row ranges of `pixels`, expanded by [`BOX_MARGIN`].
fn compute_bounding_box(pixels: &[usize], frame: &MotionFrame) -> [RangeInclusive<f32>; 2] {
    let spans = [0, 1].map(|axis| {
        let coordinates = pixels.iter().map(|&index| frame.index_to_pixel(index)[axis] as f32);
        coordinates.fold([f32::MAX, 0.0], |[low, high], value| [low.min(value), high.max(value)])
    });
    let margin = BOX_MARGIN * (spans[1][1] - spans[1][0] + 1.0);
    spans.map(|[low, high]| low - margin..=high + margin)
}
