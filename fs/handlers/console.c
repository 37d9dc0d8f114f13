#include "fs/control.h"

const NamedHandler console_handlers[] = {{0}};
