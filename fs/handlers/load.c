#include "fs/control.h"

const NamedHandler load_handlers[] = {{0}};
