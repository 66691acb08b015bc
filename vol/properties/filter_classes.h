#include "vol/translate/properties/filter_classes.h"
