#include "storage/gather/element_map.h"
