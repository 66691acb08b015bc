#include "storage/model/options/options.h"
