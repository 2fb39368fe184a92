#include "report/plot/svg.hpp"

#include <fmt/core.h>

#include <cassert>
#include <cmath>
#include <set>
#include <utility>

namespace tilecast::plot {
namespace {

constexpr std::size_t shape_count = 5;
constexpr double smallest_opaque_radius = 3;

bool continues(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

/// The bytes of the character that the text starts with, or 0 if XML does not allow it.
std::size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead == '\n' || (lead >= ' ' && lead != 0x7F) ? 1 : 0;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  char32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!continues(byte)) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  const char32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0xA0;
  const bool reserved = (code >= 0xD800 && code < 0xE000) || code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;
  return code < least || reserved ? 0 : length;
}

double em_width(char byte) {
  const auto among = [&](std::string_view letters) { return letters.find(byte) != std::string_view::npos; };
  if (continues(byte)) return 0;
  if (static_cast<unsigned char>(byte) >= 0xE0 || among("MW@")) return 1;
  if (among("mw%")) return 0.89;
  if (among(" .,:;!'|/()fijlrt-I")) return 0.32;
  return (byte >= 'A' && byte <= 'Z') || byte == '&' ? 0.74 : 0.58;
}

std::string px(double value) {
  assert(std::isfinite(value));
  return fmt::format("{:g}", std::round(10 * value) / 10 + 0.0);
}

std::string element(std::string_view tag, std::string_view attributes, std::string_view hover) {
  if (hover.empty()) return fmt::format("<{} {}/>\n", tag, attributes);
  return fmt::format("<{0} {1}><title>{2}</title></{0}>\n", tag, attributes, escaped(hover));
}

/// A path around the current point, with about the area of a circle of that radius.
std::string outline(Shape shape, double radius) {
  const double half = (shape == Shape::square ? 0.9 : 1.25) * radius;
  const std::string_view rise = shape == Shape::wedge ? "-" : "";
  const std::string_view fall = shape == Shape::wedge ? "" : "-";
  if (shape == Shape::square) return fmt::format("m-{0}-{0}h{1}v{1}h-{1}z", px(half), px(2 * half));
  if (shape == Shape::diamond) return fmt::format("m0-{0}l{0} {0}-{0} {0}-{0}-{0}z", px(half));
  return fmt::format("m0 {2}{0}l{0} {3}{1}h-{1}z", px(half), px(2 * half), fall, rise);
}

}  // namespace

Marker series_marker(std::size_t index) {
  return {palette[index % palette.size()], static_cast<Shape>(index % shape_count)};
}

std::string escaped(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = character_length(text);
    const char first = text.front();
    if (length == 0) {
      safe += first == '\t' || first == '\r' ? " " : "\uFFFD";
    } else if (first == '<' || first == '>' || first == '&' || first == '"' || first == '\n') {
      safe += fmt::format("&#{};", static_cast<int>(first));
    } else {
      safe += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return safe;
}

double pixel_width(std::string_view text, double size) {
  double ems = 0;
  for (const char byte : text) ems += em_width(byte);
  return ems * size;
}

std::string clipped(std::string_view text, double size, double width) {
  if (pixel_width(text, size) <= width) return std::string(text);
  std::size_t end = 0;
  double ems = 1;  // the ellipsis
  while ((ems += em_width(text[end])) * size <= width) ++end;
  return std::string(text.substr(0, end)) + "…";
}

void Svg::text(Point at, std::string_view text, const Font& font) {
  const double drop = 0.35 * font.size;  // to the baseline; not every viewer knows `dominant-baseline`
  body_ += font.upwards
               ? fmt::format(R"svg(<text transform="translate({} {})rotate(-90)")svg", px(at.x + drop), px(at.y))
               : fmt::format(R"(<text x="{}" y="{}")", px(at.x), px(at.y + drop));
  if (font.anchor != Anchor::start)
    body_ += fmt::format(R"( text-anchor="{}")", font.anchor == Anchor::end ? "end" : "middle");
  if (font.bold) body_ += R"( font-weight="bold")";
  body_ += fmt::format(" font-size=\"{}\" fill=\"{}\" pointer-events=\"none\">{}</text>\n", px(font.size), font.colour,
                       escaped(text));
}

void Svg::line(std::span<const Point> points, const Stroke& stroke) {
  std::string path;
  for (const Point& point : points) path += fmt::format("{}{} {}", path.empty() ? "M" : " ", px(point.x), px(point.y));
  body_ += element("path",
                   fmt::format(R"(d="{}" fill="none" stroke="{}" stroke-width="{}" pointer-events="none"{})", path,
                               stroke.colour, px(stroke.width), stroke.dashed ? R"( stroke-dasharray="4 3")" : ""),
                   {});
}

void Svg::box(const Box& box, std::string_view fill, std::string_view hover) {
  body_ += element("rect",
                   fmt::format(R"(x="{}" y="{}" width="{}" height="{}" fill="{}")", px(box.left), px(box.top),
                               px(box.width()), px(box.height()), fill),
                   hover);
}

void Svg::marks(std::span<const Mark> marks, const Marker& marker, double radius) {
  body_ += marker.hollow ? fmt::format("<g fill-opacity=\"0\" stroke=\"{}\">\n", marker.colour)
                         : fmt::format("<g fill=\"{}\"{}>\n", marker.colour,
                                       radius < smallest_opaque_radius ? R"( fill-opacity=".75")" : "");
  const std::string path = outline(marker.shape, radius);
  std::set<std::pair<long, long>> taken;
  for (const auto& [at, hover] : marks) {
    if (!taken.emplace(std::lround(at.x), std::lround(at.y)).second) continue;
    body_ += marker.shape == Shape::circle
                 ? element("circle", fmt::format(R"(cx="{}" cy="{}" r="{}")", px(at.x), px(at.y), px(radius)), hover)
                 : element("path", fmt::format(R"(d="M{} {}{}")", px(at.x), px(at.y), path), hover);
  }
  body_ += "</g>\n";
}

std::string Svg::document(double width, double height, std::string_view title) const {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img" )"
      R"(aria-label="{2}" font-family="Helvetica, Arial, 'Liberation Sans', sans-serif">)"
      "\n<rect width=\"{0}\" height=\"{1}\" fill=\"{3}\"/>\n{4}</svg>\n",
      std::ceil(width), std::ceil(height), escaped(title), paper, body_);
}

}  // namespace tilecast::plot
