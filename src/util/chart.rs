//! Line charts, as SVG.

use anyhow::Result;
use plotters::prelude::*;

const SIZE: (u32, u32) = (900, 280);
const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];
/// A series with at most this many points is drawn with point markers.
const MAX_MARKERS: usize = 60;

/// Both axes start at zero.
pub struct Chart<'a> {
    pub x_label: &'a str,
    pub y_label: &'a str,
    pub series: Vec<(&'a str, Vec<(f64, f64)>)>,
}

/// Renders the non-empty charts, stacked vertically.
pub fn render_svg(charts: &[Chart]) -> Result<String> {
    let charts: Vec<_> = charts.iter().filter(|chart| chart.points().next().is_some()).collect();
    let mut text = String::new();
    {
        let size = (SIZE.0, SIZE.1 * charts.len().max(1) as u32);
        let root = SVGBackend::with_string(&mut text, size).into_drawing_area();
        root.fill(&WHITE)?;
        for (chart, area) in charts.iter().zip(root.split_evenly((charts.len().max(1), 1))) {
            chart.draw(&area)?;
        }
        root.present()?;
    }
    Ok(text)
}

impl Chart<'_> {
    fn points(&self) -> impl Iterator<Item = &(f64, f64)> {
        self.series.iter().flat_map(|(_, points)| points)
    }

    fn draw(&self, area: &DrawingArea<SVGBackend, plotters::coord::Shift>) -> Result<()> {
        let (max_x, max_y) =
            self.points().fold((1e-3, 1e-3), |(a, b), (x, y)| (x.max(a), y.max(b)));
        let mut plot =
            (ChartBuilder::on(area).margin(14).x_label_area_size(40).y_label_area_size(56))
                .build_cartesian_2d(0.0..1.01 * max_x, 0.0..1.05 * max_y)?;
        let font = ("sans-serif", 16);
        let format_tick = |value: &f64| ((value * 1e4).round() / 1e4).to_string();
        let mut mesh = plot.configure_mesh();
        mesh.x_desc(self.x_label).y_desc(self.y_label).y_labels(6).label_style(font);
        mesh.x_label_formatter(&format_tick).y_label_formatter(&format_tick);
        mesh.max_light_lines(0).bold_line_style(BLACK.mix(0.08)).draw()?;
        for ((name, points), colour) in self.series.iter().zip(COLOURS.into_iter().cycle()) {
            let style = colour.filled().stroke_width(2);
            let marker_size = if points.len() <= MAX_MARKERS { 3 } else { 0 };
            let line = LineSeries::new(points.iter().copied(), style).point_size(marker_size);
            let legend_line = move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style);
            plot.draw_series(line)?.label(*name).legend(legend_line);
        }
        if self.series.len() > 1 {
            let mut legend = plot.configure_series_labels();
            legend.position(SeriesLabelPosition::LowerRight).label_font(font);
            legend.background_style(WHITE.mix(0.85)).draw()?;
        }
        Ok(())
    }
}
