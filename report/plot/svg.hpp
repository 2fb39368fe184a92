#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

// Drawing in pixels, with y growing downwards.
namespace tilecast::plot {

struct Point {
  double x = 0;
  double y = 0;
};

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  double width() const { return right - left; }
  double height() const { return bottom - top; }
  Point centre() const { return {(left + right) / 2, (top + bottom) / 2}; }
  bool overlaps(const Box& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
  bool holds(const Box& other) const {
    return left <= other.left && other.right <= right && top <= other.top && other.bottom <= bottom;
  }
};

inline constexpr std::string_view ink = "#222222";
inline constexpr std::string_view faint_ink = "#666666";
inline constexpr std::string_view grey = "#aaaaaa";
inline constexpr std::string_view grid_grey = "#e8e8e8";
inline constexpr std::string_view paper = "#ffffff";

// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
inline constexpr std::string_view blue = "#0072b2";
inline constexpr std::string_view orange = "#e69f00";
inline constexpr std::string_view green = "#009e73";
inline constexpr std::string_view vermilion = "#d55e00";
inline constexpr std::string_view purple = "#cc79a7";
inline constexpr std::string_view sky = "#56b4e9";
inline constexpr std::array palette{blue, orange, green, purple, sky, vermilion, ink};

enum class Anchor { start, middle, end };

struct Font {
  double size = 12;
  std::string_view colour = ink;
  Anchor anchor = Anchor::start;
  bool bold = false;
  bool upwards = false;
};

struct Stroke {
  std::string_view colour = ink;
  double width = 1;
  bool dashed = false;
};

enum class Shape { circle, square, diamond, triangle, wedge };

struct Marker {
  std::string_view colour = blue;
  Shape shape = Shape::circle;
  bool hollow = false;
};

/// Colour and shape both change from one series to the next, and the first 35 pairs all differ.
Marker series_marker(std::size_t index);

struct Mark {
  Point at;
  std::string hover;
};

/// Any bytes as text for XML or HTML. What is not printable UTF-8 is replaced; line breaks stay.
std::string escaped(std::string_view text);

/// A little more than the text takes in Helvetica or Arial.
double pixel_width(std::string_view text, double size);

/// The text, or as much of it as fits, with an ellipsis.
std::string clipped(std::string_view text, double size, double width);

class Svg {
 public:
  /// `at.y` is the middle of the line of text.
  void text(Point at, std::string_view text, const Font& font = {});
  void line(std::span<const Point> points, const Stroke& stroke);
  void line(Point from, Point to, const Stroke& stroke) { line(std::array{from, to}, stroke); }
  void box(const Box& box, std::string_view fill, std::string_view hover = {});

  /// Leaves out a mark that an earlier one would hide.
  void marks(std::span<const Mark> marks, const Marker& marker, double radius);

  std::string document(double width, double height, std::string_view title) const;

 private:
  std::string body_;
};

}  // namespace tilecast::plot
