"""From whole sensor frames of the mask under spectral lines to a calibrated instrument."""
