#include "storage/gather/kernel/kernel.h"
