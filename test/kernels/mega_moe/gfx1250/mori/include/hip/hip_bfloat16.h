#pragma once
using hip_bfloat16 = __bf16;
