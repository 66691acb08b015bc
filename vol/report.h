#include "vol/core/report.h"
