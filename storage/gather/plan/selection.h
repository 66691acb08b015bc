#include "storage/gather/selection.h"
