#include "MockMori.h"

namespace {

[[gnu::constructor]] void registerDispatch() { mock_mori::state().isRegistered = true; }

} // namespace
