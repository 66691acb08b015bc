#include "storage/gather/memory/pages.h"
