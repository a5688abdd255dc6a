// Made by tools/gen-hypervisor-names.sh from the numbers and names in Linux's headers.
constexpr std::string_view kIntelExits =
    "0:exception_nmi 1:external_interrupt 2:triple_fault 3:init_signal 4:sipi_signal "
    "7:interrupt_window 8:nmi_window 9:task_switch 10:cpuid 12:hlt 13:invd 14:invlpg 15:rdpmc "
    "16:rdtsc 18:vmcall 19:vmclear 20:vmlaunch 21:vmptrld 22:vmptrst 23:vmread 24:vmresume "
    "25:vmwrite 26:vmoff 27:vmon 28:cr_access 29:dr_access 30:io_instruction 31:msr_read "
    "32:msr_write 33:invalid_state 34:msr_load_fail 36:mwait_instruction 37:monitor_trap_flag "
    "39:monitor_instruction 40:pause_instruction 41:mce_during_vmentry 43:tpr_below_threshold "
    "44:apic_access 45:eoi_induced 46:gdtr_idtr 47:ldtr_tr 48:ept_violation 49:ept_misconfig "
    "50:invept 51:rdtscp 52:preemption_timer 53:invvpid 54:wbinvd 55:xsetbv 56:apic_write "
    "57:rdrand 58:invpcid 59:vmfunc 60:encls 61:rdseed 62:pml_full 63:xsaves 64:xrstors "
    "67:umwait 68:tpause 74:bus_lock 75:notify ";
constexpr std::string_view kAmdExits =
    "0:read_cr0 2:read_cr2 3:read_cr3 4:read_cr4 8:read_cr8 16:write_cr0 18:write_cr2 "
    "19:write_cr3 20:write_cr4 24:write_cr8 32:read_dr0 33:read_dr1 34:read_dr2 35:read_dr3 "
    "36:read_dr4 37:read_dr5 38:read_dr6 39:read_dr7 48:write_dr0 49:write_dr1 50:write_dr2 "
    "51:write_dr3 52:write_dr4 53:write_dr5 54:write_dr6 55:write_dr7 64:excp_base 95:last_excp "
    "96:intr 97:nmi 98:smi 99:init 100:vintr 101:cr0_sel_write 102:idtr_read 103:gdtr_read "
    "104:ldtr_read 105:tr_read 106:idtr_write 107:gdtr_write 108:ldtr_write 109:tr_write "
    "110:rdtsc 111:rdpmc 112:pushf 113:popf 114:cpuid 115:rsm 116:iret 117:swint 118:invd "
    "119:pause 120:hlt 121:invlpg 122:invlpga 123:ioio 124:msr 125:task_switch 126:ferr_freeze "
    "127:shutdown 128:vmrun 129:vmmcall 130:vmload 131:vmsave 132:stgi 133:clgi 134:skinit "
    "135:rdtscp 136:icebp 137:wbinvd 138:monitor 139:mwait 140:mwait_cond 141:xsetbv 142:rdpru "
    "143:efer_write_trap 144:cr0_write_trap 145:cr1_write_trap 146:cr2_write_trap "
    "147:cr3_write_trap 148:cr4_write_trap 149:cr5_write_trap 150:cr6_write_trap "
    "151:cr7_write_trap 152:cr8_write_trap 153:cr9_write_trap 154:cr10_write_trap "
    "155:cr11_write_trap 156:cr12_write_trap 157:cr13_write_trap 158:cr14_write_trap "
    "159:cr15_write_trap 162:invpcid 1024:npf 1025:avic_incomplete_ipi "
    "1026:avic_unaccelerated_access 1027:vmgexit ";
constexpr std::string_view kKvmHypercalls =
    "1:vapic_poll_irq 2:mmu_op 3:features 4:ppc_map_magic_page 5:kick_cpu 6:mips_get_clock_freq "
    "7:mips_exit_vm 8:mips_console_output 9:clock_pairing 10:send_ipi 11:sched_yield "
    "12:map_gpa_range ";
constexpr std::string_view kHyperVHypercalls =
    "2:flush_virtual_address_space 3:flush_virtual_address_list 15:enable_vp_vtl "
    "8:notify_long_spin_wait 11:send_ipi 19:flush_virtual_address_space_ex "
    "20:flush_virtual_address_list_ex 21:send_ipi_ex 70:get_partition_id 72:deposit_memory "
    "78:create_vp 80:get_vp_registers 81:set_vp_registers 92:post_message 93:signal_event "
    "105:post_debug_data 106:retrieve_debug_data 107:reset_debug_session "
    "118:add_logical_processor 124:map_device_interrupt 125:unmap_device_interrupt "
    "126:retarget_interrupt 153:start_vp 154:get_vp_id_from_apic_id "
    "175:flush_guest_physical_address_space 176:flush_guest_physical_address_list "
    "219:modify_sparse_gpa_page_host_visibility 262:mmio_read 263:mmio_write ";
constexpr std::string_view kXenHypercalls =
    "0:set_trap_table 1:mmu_update 2:set_gdt 3:stack_switch 4:set_callbacks 5:fpu_taskswitch "
    "6:sched_op_compat 7:platform_op 8:set_debugreg 9:get_debugreg 10:update_descriptor "
    "12:memory_op 13:multicall 14:update_va_mapping 15:set_timer_op 16:event_channel_op_compat "
    "17:xen_version 18:console_io 19:physdev_op_compat 20:grant_table_op 21:vm_assist "
    "22:update_va_mapping_otherdomain 23:iret 24:vcpu_op 25:set_segment_base 26:mmuext_op "
    "27:xsm_op 28:nmi_op 29:sched_op 30:callback_op 31:xenoprof_op 32:event_channel_op "
    "33:physdev_op 34:hvm_op 35:sysctl 36:domctl 37:kexec_op 38:tmem_op 39:xc_reserved_op "
    "40:xenpmu_op 41:dm_op 48:arch_0 49:arch_1 50:arch_2 51:arch_3 52:arch_4 53:arch_5 54:arch_6 "
    "55:arch_7 ";
