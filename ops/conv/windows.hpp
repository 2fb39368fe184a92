#pragma once

#include <string>

#include "ops/conv/shape.hpp"
#include "ops/shared/facts.hpp"

// What lies under the filter. No sum of a tile's place and step gives a pixel's address, so a plan reads a view of the
// covered pixels, in boxes that are as large, and overlap as much, as a mean tile's windows.
namespace tilecast {

/// Those of the whole batch that the filter passes over.
double covered_pixels(const ConvProblem& conv);

/// The share of a window that is not padding, in the mean over patches of so many outputs.
double share_in_the_image(const ConvProblem& conv, Count patch_down = 1, Count patch_across = 1);

/// The distinct pixels under the filter for so many consecutive outputs.
double pixels_under(const ConvProblem& conv, double outputs);

Array image_array(std::string name, const ConvProblem& conv);

/// The covered pixels of that array as rows, with `pixels` in each. It is called "covered_" and the array's name.
Array covered_view(const std::string& image, const ConvProblem& conv, Count pixels);

/// `tiles` boxes of at least this size, which together cover a dimension of that length.
Side spread_over(Count length, Count tiles, Affine::Variable axis, double size);

/// The whole rows of a box for a mean of so many. A load that bypasses L1 asks for the fraction in a further pass.
double whole_rows(double mean_rows, Access& load);

/// Makes a GEMM's load of A, which has `pixels` rows, read the share `inside` of its tile from the plan's array
/// "image". Each row has a part of the tile's pixels for its own, and goes round them as the filter's places do.
void gather_from_image(const ConvProblem& conv, Count pixels, double inside, Access& load, Plan& plan);

/// Asynchronous copies that lie in the padding read nothing, and write zeros to shared memory.
Work zero_fills(double copies, int copy_bytes);

}  // namespace tilecast
