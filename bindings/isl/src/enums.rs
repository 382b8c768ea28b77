//! isl's enumerations, converted case by case.

use std::ffi::c_int;

use isl_sys as sys;

/// A kind of dimension. To isl, `Set` and `Out` are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dim {
    Cst,
    Param,
    In,
    Out,
    Set,
    Div,
    All,
}

impl Dim {
    pub(crate) fn to_raw(self) -> sys::isl_dim_type {
        match self {
            Self::Cst => sys::isl_dim_cst,
            Self::Param => sys::isl_dim_param,
            Self::In => sys::isl_dim_in,
            Self::Out => sys::isl_dim_out,
            Self::Set => sys::isl_dim_set,
            Self::Div => sys::isl_dim_div,
            Self::All => sys::isl_dim_all,
        }
    }
}

macro_rules! enumeration {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $raw:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(i32)]
        pub enum $name {
            $($variant = sys::$raw,)*
        }

        impl TryFrom<c_int> for $name {
            type Error = c_int;

            fn try_from(raw: c_int) -> Result<Self, c_int> {
                match raw {
                    $(sys::$raw => Ok(Self::$variant),)*
                    _ => Err(raw),
                }
            }
        }
    };
}

enumeration! {
    /// The kind of an AST node.
    AstNodeType {
        For = isl_ast_node_for,
        If = isl_ast_node_if,
        Block = isl_ast_node_block,
        Mark = isl_ast_node_mark,
        User = isl_ast_node_user,
    }
}

enumeration! {
    /// The kind of an AST expression.
    AstExprType {
        Op = isl_ast_expr_op,
        Id = isl_ast_expr_id,
        Int = isl_ast_expr_int,
    }
}

enumeration! {
    /// The operator of an AST expression.
    AstOp {
        And = isl_ast_expr_op_and,
        AndThen = isl_ast_expr_op_and_then,
        Or = isl_ast_expr_op_or,
        OrElse = isl_ast_expr_op_or_else,
        Max = isl_ast_expr_op_max,
        Min = isl_ast_expr_op_min,
        Minus = isl_ast_expr_op_minus,
        Add = isl_ast_expr_op_add,
        Sub = isl_ast_expr_op_sub,
        Mul = isl_ast_expr_op_mul,
        Div = isl_ast_expr_op_div,
        FdivQ = isl_ast_expr_op_fdiv_q,
        PdivQ = isl_ast_expr_op_pdiv_q,
        PdivR = isl_ast_expr_op_pdiv_r,
        ZdivR = isl_ast_expr_op_zdiv_r,
        Cond = isl_ast_expr_op_cond,
        Select = isl_ast_expr_op_select,
        Eq = isl_ast_expr_op_eq,
        Le = isl_ast_expr_op_le,
        Lt = isl_ast_expr_op_lt,
        Ge = isl_ast_expr_op_ge,
        Gt = isl_ast_expr_op_gt,
        Call = isl_ast_expr_op_call,
        Access = isl_ast_expr_op_access,
        Member = isl_ast_expr_op_member,
        AddressOf = isl_ast_expr_op_address_of,
    }
}

enumeration! {
    /// How the AST builder generates the loop of a band member.
    AstLoopType {
        Default = isl_ast_loop_default,
        Atomic = isl_ast_loop_atomic,
        Unroll = isl_ast_loop_unroll,
        Separate = isl_ast_loop_separate,
    }
}

enumeration! {
    /// The kind of a schedule tree node.
    ScheduleNodeType {
        Band = isl_schedule_node_band,
        Context = isl_schedule_node_context,
        Domain = isl_schedule_node_domain,
        Expansion = isl_schedule_node_expansion,
        Extension = isl_schedule_node_extension,
        Filter = isl_schedule_node_filter,
        Leaf = isl_schedule_node_leaf,
        Guard = isl_schedule_node_guard,
        Mark = isl_schedule_node_mark,
        Sequence = isl_schedule_node_sequence,
        Set = isl_schedule_node_set,
    }
}
