include "library.pxi"
