; Kernels for the runtime's tests, written without the compiler. Workgroups have 64 threads.
target triple = "amdgcn-amd-amdhsa"

define internal i32 @globalId() alwaysinline {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %block = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = mul i32 %block, 64
  %id = add i32 %first, %thread
  ret i32 %id
}

; c = alpha * a + b
define amdgpu_kernel void @axpy(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c,
                                float %alpha, i32 %n) {
  %i = call i32 @globalId()
  %inside = icmp slt i32 %i, %n
  br i1 %inside, label %body, label %done
body:
  %pa = getelementptr float, ptr addrspace(1) %a, i32 %i
  %pb = getelementptr float, ptr addrspace(1) %b, i32 %i
  %pc = getelementptr float, ptr addrspace(1) %c, i32 %i
  %x = load float, ptr addrspace(1) %pa
  %y = load float, ptr addrspace(1) %pb
  %z = call float @llvm.fma.f32(float %alpha, float %x, float %y)
  store float %z, ptr addrspace(1) %pc
  br label %done
done:
  ret void
}

; sums[row] += a[row, column], with one workgroup for each row of 64.
define amdgpu_kernel void @add_rows(ptr addrspace(1) %a, i64 %pitch, ptr addrspace(1) %sums) {
  %column = call i32 @llvm.amdgcn.workitem.id.x()
  %row = call i32 @llvm.amdgcn.workgroup.id.x()
  %wideRow = zext i32 %row to i64
  %offset = mul i64 %wideRow, %pitch
  %start = getelementptr i32, ptr addrspace(1) %a, i64 %offset
  %element = getelementptr i32, ptr addrspace(1) %start, i32 %column
  %value = load i32, ptr addrspace(1) %element
  %sum = getelementptr i32, ptr addrspace(1) %sums, i32 %row
  %old = atomicrmw add ptr addrspace(1) %sum, i32 %value syncscope("agent") monotonic
  ret void
}

; to[row] = -from[row]
define amdgpu_kernel void @negate(ptr addrspace(1) %from, ptr addrspace(1) %to) {
  %row = call i32 @llvm.amdgcn.workgroup.id.x()
  %source = getelementptr i32, ptr addrspace(1) %from, i32 %row
  %target = getelementptr i32, ptr addrspace(1) %to, i32 %row
  %value = load i32, ptr addrspace(1) %source
  %negated = sub i32 0, %value
  store i32 %negated, ptr addrspace(1) %target
  ret void
}

; Each thread prints format 0 with minus its index and with 0.1.
define amdgpu_kernel void @report(ptr addrspace(1) %buffer) {
  %i = call i32 @globalId()
  %claimed = atomicrmw add ptr addrspace(1) %buffer, i64 3 syncscope("agent") monotonic
  %fits = icmp ule i64 %claimed, 131068
  br i1 %fits, label %write, label %done
write:
  %before = getelementptr i64, ptr addrspace(1) %buffer, i64 %claimed
  %format = getelementptr i64, ptr addrspace(1) %before, i32 1
  %first = getelementptr i64, ptr addrspace(1) %before, i32 2
  %second = getelementptr i64, ptr addrspace(1) %before, i32 3
  %wide = zext i32 %i to i64
  %negated = sub i64 0, %wide
  store i64 0, ptr addrspace(1) %format
  store i64 %negated, ptr addrspace(1) %first
  store double 0x3FB99999A0000000, ptr addrspace(1) %second
  br label %done
done:
  ret void
}

; Thread p sends this rank's number to rank p, and waits for that rank's. See exchangePlan.
define amdgpu_kernel void @exchange(ptr addrspace(1) %peers, ptr addrspace(1) %out, i32 %rank,
                                    i32 %call, i32 %ranks) {
  %peer = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp ult i32 %peer, %ranks
  br i1 %inside, label %send, label %done
send:
  %theirEntry = getelementptr i64, ptr addrspace(1) %peers, i32 %peer
  %theirs = load ptr addrspace(1), ptr addrspace(1) %theirEntry
  %ourEntry = getelementptr i64, ptr addrspace(1) %peers, i32 %rank
  %ours = load ptr addrspace(1), ptr addrspace(1) %ourEntry
  %inbox = and i32 %call, 1
  %thousands = mul i32 %call, 1000
  %sent = add i32 %thousands, %rank
  %theirSlot = getelementptr [8 x i32], ptr addrspace(1) %theirs, i32 %inbox, i32 %rank
  store i32 %sent, ptr addrspace(1) %theirSlot
  %theirFlag = getelementptr [64 x i32], ptr addrspace(1) %theirs, i32 1, i32 %rank
  store atomic i32 %call, ptr addrspace(1) %theirFlag release, align 4
  %ourFlag = getelementptr [64 x i32], ptr addrspace(1) %ours, i32 1, i32 %peer
  br label %wait
wait:
  %seen = load atomic i32, ptr addrspace(1) %ourFlag acquire, align 4
  %isBehind = icmp slt i32 %seen, %call
  br i1 %isBehind, label %wait, label %receive
receive:
  %ourSlot = getelementptr [8 x i32], ptr addrspace(1) %ours, i32 %inbox, i32 %peer
  %received = load i32, ptr addrspace(1) %ourSlot
  %result = getelementptr i32, ptr addrspace(1) %out, i32 %peer
  store i32 %received, ptr addrspace(1) %result
  br label %done
done:
  ret void
}
