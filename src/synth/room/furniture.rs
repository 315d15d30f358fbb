//! Room layout and furniture geometry. Lengths are in metres.

use super::{
    RoomBuilder, RoomLabel,
    RoomMaterial::{self, *},
    RoomScene,
};
use crate::synth::{
    pattern::{choose_item, hash_to_unit},
    scene::span,
    shape::SdfShape::{Block, Cloth, Cone, Curtain, Pillow},
};

const WIDTH: f32 = 5.4;
const LENGTH: f32 = 4.8;
const HEIGHT: f32 = 2.44;
const WHITE: RoomMaterial = Paint(0xf0eee8);
const SASH: RoomMaterial = Paint(0xb8b8b8);
const BRASS: RoomMaterial = Paint(0xb09858);
const WALNUT: RoomMaterial = Wood(0x503424);
const OAK: RoomMaterial = Wood(0x8a603c);

pub fn build_bedroom() -> RoomScene {
    let north = |x| [x, LENGTH, 180.0];
    let (west, east) = (|y| [0.0, y, -90.0], |y| [WIDTH, y, 90.0]);
    let mut scene = RoomScene::empty();
    scene.add_object(RoomLabel::Floor, [0.0; 3], |b| add_slab(b, Planks(0x8e6644), [-0.1, 0.0]));
    scene.add_object(RoomLabel::Ceiling, [0.0; 3], |b| add_slab(b, WHITE, [HEIGHT, HEIGHT + 0.1]));
    for side in [north(2.7), west(2.4), east(2.4), [2.7, 0.0, 0.0]] {
        scene.add_object(RoomLabel::Wall, side, add_wall);
    }
    scene.add_object(RoomLabel::Door, west(2.5), add_door);
    scene.add_object(RoomLabel::Dresser, west(3.65), |b| add_drawers(b, 0.5, 5));
    scene.add_object(RoomLabel::Picture, west(3.65), |b| add_picture(b, 0.22, [1.4, 1.92]));
    scene.add_object(RoomLabel::NightStand, north(1.0), |b| add_drawers(b, 0.24, 2));
    scene.add_object(RoomLabel::Lamp, [1.0, 4.55, 0.0], add_lamp);
    scene.add_object(RoomLabel::Bed, north(2.1), add_bed);
    scene.add_object(RoomLabel::Picture, north(2.1), |b| add_picture(b, 0.42, [1.35, 1.95]));
    scene.add_object(RoomLabel::Window, north(3.9), add_window);
    scene.add_object(RoomLabel::Chair, [3.75, 4.45, 160.0], add_chair);
    scene.add_object(RoomLabel::Bookshelf, east(4.28), add_bookshelf);
    for shelf in 0..5 {
        scene.add_object(RoomLabel::Books, east(4.28), |b| add_books(b, shelf));
    }
    scene.add_object(RoomLabel::Sofa, east(2.8), add_sofa);
    scene.add_object(RoomLabel::Picture, east(2.8), |b| add_picture(b, 0.36, [1.25, 1.8]));
    scene.add_object(RoomLabel::Table, [4.2, 2.95, 90.0], add_table);
    scene
}

fn add_slab(b: &mut RoomBuilder, material: RoomMaterial, z: [f32; 2]) {
    b.add_box(material, [[-0.1, WIDTH + 0.1], [-0.1, LENGTH + 0.1], z]);
}

fn add_wall(b: &mut RoomBuilder) {
    b.add_box(Paint(0xd9d0bd), [[-2.8, 2.8], [-0.1, 0.0], [-0.1, HEIGHT + 0.1]]);
    b.add_box(WHITE, [[-2.8, 2.8], [-0.1, 0.015], [-0.1, 0.1]]);
}

/// Adds four boards around an opening. `size` is their width and depth.
fn add_border(b: &mut RoomBuilder, material: RoomMaterial, half: f32, z: [f32; 2], size: [f32; 2]) {
    let [width, depth] = size;
    for (side, end) in [(-1.0, z[0]), (1.0, z[1])] {
        b.add_box(material, [[side * half, side * (half + width)], [0.0, depth], z]);
        b.add_box(material, [span(0.0, half + width), [0.0, depth], [end, end + side * width]]);
    }
}

fn add_legs(b: &mut RoomBuilder, material: RoomMaterial, half: f32, y: [f32; 2], top: f32) {
    for (x, y) in [(-half, y[0]), (half, y[0]), (-half, y[1]), (half, y[1])] {
        b.add_box(material, [span(x, 0.021), span(y, 0.021), [0.0, top]]);
    }
}

fn add_door(b: &mut RoomBuilder) {
    add_border(b, WHITE, 0.41, [0.0, 2.04], [0.08, 0.04]);
    b.add_box(Paint(0x302820), [[-0.41, 0.41], [0.0, 0.018], [0.0, 2.04]]);
    b.add_box(WHITE, [[-0.402, 0.402], [0.0, 0.025], [0.015, 2.03]]);
    for x in [-0.17, 0.17] {
        for z in [[0.22, 0.82], [1.02, 1.58], [1.69, 1.91]] {
            b.add_box(Paint(0xccc8c0), [span(x, 0.12), [0.0, 0.027], z]);
            b.add_box(WHITE, [span(x, 0.095), [0.0, 0.036], [z[0] + 0.025, z[1] - 0.025]]);
        }
    }
    b.add(Block(0.03), BRASS, [span(-0.34, 0.032), [0.03, 0.1], span(0.95, 0.032)]);
}

fn add_window(b: &mut RoomBuilder) {
    b.add_box(Outdoors, [[-0.52, 0.52], [0.0, 0.012], [0.9, 2.05]]);
    add_border(b, WHITE, 0.52, [0.9, 2.05], [0.07, 0.04]);
    b.add_box(WHITE, [[-0.6, 0.6], [0.0, 0.07], [0.87, 0.9]]);
    for (z, half) in [(1.19, 0.008), (1.48, 0.025), (1.77, 0.008)] {
        b.add_box(SASH, [[-0.52, 0.52], [0.0, 0.03], span(z, half)]);
    }
    for x in [-0.17, 0.17] {
        b.add_box(SASH, [span(x, 0.008), [0.0, 0.025], [0.9, 2.05]]);
    }
    b.label = RoomLabel::Curtain.into();
    b.add(Block(0.012), WALNUT, [[-0.98, 0.98], span(0.12, 0.012), span(2.2, 0.012)]);
    for x in [-0.68, 0.68] {
        b.add(Curtain, Fabric(0x8a564c), [span(x, 0.23), [0.07, 0.17], [0.08, 2.23]]);
    }
}

fn add_picture(b: &mut RoomBuilder, half: f32, z: [f32; 2]) {
    add_border(b, Wood(0x34241a), half, z, [0.035, 0.03]);
    b.add_box(WHITE, [[-half, half], [0.0, 0.012], z]);
    b.add_box(Landscape, [span(0.0, half - 0.055), [0.0, 0.014], [z[0] + 0.055, z[1] - 0.055]]);
}

/// A chest of `count` drawers.
fn add_drawers(b: &mut RoomBuilder, half: f32, count: u8) {
    let top = 0.16 + 0.2 * f32::from(count);
    add_legs(b, WALNUT, half - 0.03, [0.06, 0.42], 0.12);
    b.add_box(Wood(0x6c4226), [[-half, half], [0.02, 0.45], [0.09, top]]);
    b.add_box(OAK, [span(0.0, half + 0.02), [0.02, 0.48], [top, top + 0.03]]);
    for z in (0..count).map(|drawer| 0.24 + 0.2 * f32::from(drawer)) {
        b.add_box(OAK, [span(0.0, half - 0.03), [0.44, 0.467], span(z, 0.09)]);
        for &x in if half > 0.3 { &[-0.25, 0.25][..] } else { &[0.0] } {
            b.add_box(Paint(0x382c20), [span(x, 0.05), [0.47, 0.495], span(z, 0.01)]);
        }
    }
}

fn add_lamp(b: &mut RoomBuilder) {
    let bounds = |radius, z| [span(0.0, radius), span(0.0, radius), z];
    b.add(Cone(0.7), BRASS, bounds(0.07, [0.59, 0.62]));
    b.add(Block(0.075), Paint(0x58707c), bounds(0.075, [0.6, 0.83]));
    b.add(Cone(1.0), BRASS, bounds(0.012, [0.82, 0.95]));
    b.add(Cone(0.55), Lampshade, bounds(0.18, [0.92, 1.17]));
}

fn add_bed(b: &mut RoomBuilder) {
    add_legs(b, WALNUT, 0.68, [0.1, 1.98], 0.2);
    b.add(Block(0.02), WALNUT, [[-0.76, 0.76], [0.02, 0.07], [0.2, 1.08]]);
    b.add(Block(0.015), WALNUT, [[-0.82, 0.82], [0.01, 0.1], [1.06, 1.11]]);
    for x in [-0.77, 0.77] {
        b.add_box(WALNUT, [span(x, 0.035), [0.02, 0.09], [0.0, 1.07]]);
    }
    b.add_box(WALNUT, [[-0.73, 0.73], [0.06, 2.02], [0.14, 0.32]]);
    b.add(Block(0.07), Fabric(0xe8e4dc), [[-0.74, 0.74], [0.07, 2.02], [0.3, 0.56]]);
    b.add(Cloth(0.13), Plaid(0x4c5c78), [[-0.85, 0.85], [0.68, 2.14], [0.1, 0.63]]);
    b.add(Cloth(0.12), Fabric(0xe8e4dc), [[-0.87, 0.87], [0.6, 1.0], [0.24, 0.665]]);
    b.label = RoomLabel::Pillow.into();
    for (x, tilt) in [(-0.37, 38.0), (0.36, 45.0)] {
        b.add(Pillow, Fabric(0xf0ece4), [span(x, 0.34), [0.15, 0.39], [0.49, 0.97]]).rotate_x(tilt);
    }
    b.add(Pillow, Plaid(0x8c3c34), [[-0.22, 0.2], [0.41, 0.59], [0.55, 0.91]]).rotate_x(32.0);
}

fn add_sofa(b: &mut RoomBuilder) {
    let cover = Fabric(0x80725f);
    add_legs(b, WALNUT, 0.85, [0.1, 0.8], 0.08);
    b.add(Block(0.03), cover, [[-0.9, 0.9], [0.05, 0.86], [0.06, 0.3]]);
    b.add(Block(0.08), cover, [[-0.85, 0.85], [0.03, 0.25], [0.1, 0.8]]);
    for side in [-1.0, 1.0] {
        let seat = [0.0, side * 0.74];
        b.add(Block(0.05), cover, [[side * 0.74, side * 0.93], [0.04, 0.88], [0.06, 0.56]]);
        b.add(Block(0.09), cover, [[side * 0.71, side * 0.97], [0.04, 0.92], [0.46, 0.65]]);
        b.add(Block(0.06), cover, [seat, [0.2, 0.91], [0.29, 0.46]]);
        b.add(Cloth(0.1), cover, [seat, [0.16, 0.44], [0.4, 0.93]]).rotate_x(12.0);
    }
    b.label = RoomLabel::Pillow.into();
    for (x, cover) in [(0.48, Fabric(0xb88c48)), (-0.46, Plaid(0x4c6058))] {
        b.add(Pillow, cover, [span(x, 0.21), [0.41, 0.59], [0.44, 0.84]]).rotate_x(24.0);
    }
}

fn add_table(b: &mut RoomBuilder) {
    add_legs(b, WALNUT, 0.42, [0.05, 0.47], 0.42);
    b.add_box(WALNUT, [[-0.42, 0.42], [0.04, 0.48], [0.35, 0.42]]);
    b.add(Block(0.012), WALNUT, [[-0.48, 0.48], [0.0, 0.52], [0.42, 0.45]]);
    b.label = RoomLabel::Books.into();
    b.add_box(Paint(0x30506c), [[0.02, 0.3], [0.14, 0.35], [0.45, 0.48]]);
}

fn add_chair(b: &mut RoomBuilder) {
    add_legs(b, OAK, 0.19, [0.02, 0.4], 0.43);
    b.add_box(OAK, [[-0.2, 0.2], [0.01, 0.41], [0.38, 0.44]]);
    b.add(Block(0.024), Fabric(0xb8a888), [[-0.22, 0.22], [0.03, 0.44], [0.43, 0.48]]);
    b.add_box(OAK, [[-0.21, 0.21], [-0.04, -0.01], [0.86, 0.95]]).rotate_x(7.0);
    for (x, half) in [(-0.19, 0.02), (-0.09, 0.014), (0.0, 0.014), (0.09, 0.014), (0.19, 0.02)] {
        b.add_box(OAK, [span(x, half), [-0.01, 0.015], [0.42, 0.88]]).rotate_x(7.0);
    }
}

fn get_shelf_z(shelf: i32) -> f32 {
    0.09 + 0.34 * shelf as f32
}

fn add_bookshelf(b: &mut RoomBuilder) {
    add_border(b, OAK, 0.4, [get_shelf_z(0), get_shelf_z(5)], [0.025, 0.32]);
    b.add_box(WALNUT, [[-0.4, 0.4], [0.0, 0.03], [0.0, get_shelf_z(5)]]);
    b.add_box(OAK, [[-0.42, 0.42], [0.0, 0.3], [0.0, 0.07]]);
    for z in (1..5).map(get_shelf_z) {
        b.add_box(OAK, [[-0.4, 0.4], [0.0, 0.31], [z - 0.025, z]]);
    }
}

fn add_books(b: &mut RoomBuilder, shelf: i32) {
    let covers = [0x8c2c28, 0x28406c, 0xe0d8c4, 0x242424, 0x386048, 0xc09840, 0xe8e8e4, 0x6c4c38];
    let (mut x, z) = (-0.39, get_shelf_z(shelf));
    for book in 0..18 - shelf % 3 * 2 {
        let [cover, thickness, height, depth] =
            [0, 1, 2, 3].map(|i| hash_to_unit(book, shelf * 4 + i));
        let cover = BookSpine(choose_item(&covers, cover));
        let next = x + 0.022 + 0.036 * thickness;
        b.add_box(cover, [[x, next], [0.08, 0.26 + 0.04 * depth], [z, z + 0.19 + 0.09 * height]]);
        x = next + 0.001;
    }
}
