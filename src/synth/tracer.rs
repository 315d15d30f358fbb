//! Ray casting with a bounding volume hierarchy (BVH) built by the surface area heuristic
//! (MacDonald and Booth, 1990).

use std::ops::ControlFlow;

use super::{
    Vector,
    scene::{Primitive, SyntheticScene},
    shape::{Ray, merge_boxes},
};

/// Padding of each bounding box in metres, so that rounding errors do not cull grazing rays.
const BOX_PADDING: f32 = 1e-3;
const ARITY: usize = 4;

pub struct RayHit<'a, M> {
    pub primitive: &'a Primitive<M>,
    pub distance: f32,
}

pub struct RayTracer<'a, M> {
    pub scene: &'a SyntheticScene<M>,
    primitives: Vec<&'a Primitive<M>>,
    root: BvhNode,
}

/// Up to [`ARITY`] child boxes in struct-of-arrays layout, for SIMD intersection tests.
struct BvhNode {
    centres: [[f32; ARITY]; 3],
    half_sizes: [[f32; ARITY]; 3],
    children: Vec<BvhChild>,
}

enum BvhChild {
    /// Index into `RayTracer::primitives`.
    Leaf(usize),
    Node(Box<BvhNode>),
}

/// A primitive's index, and the centre and half-size of its bounding box.
type BvhLeaf = (usize, (Vector, Vector));

impl<'a, M> RayTracer<'a, M> {
    pub fn new(scene: &'a SyntheticScene<M>) -> Self {
        let parts: Vec<_> = scene.objects.iter().flat_map(|object| &object.primitives).collect();
        let boxes = parts.iter().map(|part| part.get_bounds());
        let boxes = boxes.map(|(centre, half)| (centre, half.add_scalar(BOX_PADDING)));
        Self { scene, root: BvhNode::from_leaves(boxes.enumerate().collect()), primitives: parts }
    }

    /// The nearest hit on `ray`. Of two coincident surfaces, the one added later is returned.
    pub fn trace(&self, ray: &Ray) -> Option<RayHit<'a, M>> {
        let mut nearest: Option<(usize, f32)> = None;
        let _ = self.root.traverse(ray, f32::MAX, &mut |index, limit| {
            if let Some(distance) = self.intersect(index, ray, limit)
                && nearest.is_none_or(|(other, _)| distance < limit || index > other)
            {
                nearest = Some((index, distance));
                return ControlFlow::Continue(distance);
            }
            ControlFlow::Continue(limit)
        });
        nearest.map(|(index, distance)| RayHit { primitive: self.primitives[index], distance })
    }

    /// Whether `ray` hits any surface within distance `range`.
    pub fn is_occluded(&self, ray: &Ray, range: f32) -> bool {
        let mut test = |index, limit| match self.intersect(index, ray, limit) {
            Some(_) => ControlFlow::Break(()),
            None => ControlFlow::Continue(limit),
        };
        self.root.traverse(ray, range, &mut test).is_break()
    }

    fn intersect(&self, index: usize, ray: &Ray, limit: f32) -> Option<f32> {
        let primitive = self.primitives[index];
        primitive.shape.intersect(&primitive.to_local_ray(ray), primitive.half_size, limit)
    }
}

impl BvhNode {
    fn from_leaves(leaves: Vec<BvhLeaf>) -> Self {
        let mut groups = vec![leaves];
        while groups.len() < ARITY {
            let divisible = groups.iter().enumerate().filter(|(_, group)| group.len() > 1);
            let areas = divisible
                .map(|(index, group)| (index, compute_area(compute_bounds(group.iter()).1)));
            let Some((largest, _)) = areas.max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
            let (below, above) = split_leaves(groups.swap_remove(largest));
            groups.extend([below, above]);
        }
        let zeros = [[0.0; ARITY]; 3];
        let mut node = Self { centres: zeros, half_sizes: zeros, children: Vec::new() };
        for (slot, group) in groups.into_iter().filter(|group| !group.is_empty()).enumerate() {
            let (centre, half) = compute_bounds(group.iter());
            for axis in 0..3 {
                node.centres[axis][slot] = centre[axis];
                node.half_sizes[axis][slot] = half[axis];
            }
            node.children.push(match group[..] {
                [(index, _)] => BvhChild::Leaf(index),
                _ => BvhChild::Node(Box::new(Self::from_leaves(group))),
            });
        }
        node
    }

    /// Calls `test` for each primitive whose box `ray` enters within `limit`, nearest box first.
    /// `test` returns the distance limit for the rest of the traversal.
    fn traverse(
        &self,
        ray: &Ray,
        mut limit: f32,
        test: &mut impl FnMut(usize, f32) -> ControlFlow<(), f32>,
    ) -> ControlFlow<(), f32> {
        let (t_near, t_far) = ray.intersect_boxes(&self.centres, &self.half_sizes, limit);
        // Bit mask of the intersected children that are not yet visited.
        let mut mask =
            (0..ARITY).fold(0u32, |bits, i| bits | u32::from(t_near[i] <= t_far[i]) << i);
        mask &= (1 << self.children.len()) - 1;
        while mask != 0 {
            let (mut nearest, mut rest) = (mask.trailing_zeros() as usize, mask & (mask - 1));
            while rest != 0 {
                let slot = rest.trailing_zeros() as usize;
                nearest = if t_near[slot] < t_near[nearest] { slot } else { nearest };
                rest &= rest - 1;
            }
            if t_near[nearest] > limit {
                break;
            }
            mask ^= 1 << nearest;
            limit = match &self.children[nearest] {
                BvhChild::Leaf(index) => test(*index, limit)?,
                BvhChild::Node(node) => node.traverse(ray, limit, test)?,
            };
        }
        ControlFlow::Continue(limit)
    }
}

/// Partitions two or more leaves at the candidate plane with the lowest surface area cost.
fn split_leaves(mut leaves: Vec<BvhLeaf>) -> (Vec<BvhLeaf>, Vec<BvhLeaf>) {
    let (centre, half) =
        merge_boxes(leaves.iter().map(|(_, (centre, _))| (*centre, Vector::zeros())));
    let is_below =
        |(_, (p, _)): &BvhLeaf, (axis, k): (usize, f32)| p[axis] < centre[axis] + k * half[axis];
    let planes = (0..3).flat_map(|axis| [-0.8, 0.0, 0.8].map(|k| (axis, k)));
    let costs = planes.filter_map(|plane| {
        let cost = |below| {
            let mut count = 0;
            let side = leaves.iter().filter(|leaf| is_below(leaf, plane) == below);
            let (_, half) = compute_bounds(side.inspect(|_| count += 1));
            (count > 0).then(|| count as f32 * compute_area(half))
        };
        Some((plane, cost(true)? + cost(false)?))
    });
    match costs.min_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((plane, _)) => leaves.into_iter().partition(|leaf| is_below(leaf, plane)),
        None => (leaves.split_off(leaves.len() / 2), leaves),
    }
}

fn compute_bounds<'a>(leaves: impl Iterator<Item = &'a BvhLeaf>) -> (Vector, Vector) {
    merge_boxes(leaves.map(|leaf| leaf.1))
}

/// One eighth of the surface area of a box with half-size `half`.
fn compute_area(half: Vector) -> f32 {
    half.x * half.y + half.y * half.z + half.z * half.x
}
