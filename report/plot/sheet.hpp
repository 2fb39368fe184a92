#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/plot/scale.hpp"
#include "report/plot/svg.hpp"

namespace tilecast::plot {

struct LegendEntry {
  std::string label;
  Marker marker;
};

/// A picture, laid out from the top down.
class Sheet {
 public:
  Sheet(std::string title, std::string_view subtitle);

  /// Small print, wrapped to the width. An empty note takes no room.
  void note(std::string_view text);
  void legend(std::span<const LegendEntry> entries);

  /// The next strip, from margin to margin.
  Box take(double height);

  Svg& svg() { return svg_; }
  std::string document() const;

 private:
  std::string title_;
  Svg svg_;
  double used_ = 0;
};

/// Two axes, and data drawn against them. Its points are in the units of the axes.
class Chart {
 public:
  /// The axes' labels go inside `room` too.
  Chart(Svg& svg, const Box& room, Scale x, Scale y);

  Point pixel(Point at) const;
  const Box& area() const { return area_; }
  const Scale& x() const { return x_; }
  const Scale& y() const { return y_; }

  void line(std::vector<Point> points, const Stroke& stroke);
  void marks(std::vector<Mark> marks, const Marker& marker, double radius);

  /// Writes a label near a point, clear of all that has been drawn, or nothing if there is no room.
  bool label(Point at, std::string_view text, std::string_view colour = ink);

 private:
  void draw_x_axis();
  void draw_y_axis(double left);

  Svg& svg_;
  Scale x_;
  Scale y_;
  Box area_;
  std::vector<Box> drawn_;
  std::vector<Box> labels_;
};

/// The more marks there are, the smaller.
double mark_radius(std::size_t marks);

}  // namespace tilecast::plot
